"""Tables, figures and the page, for any kind of result. It knows no analysis."""
