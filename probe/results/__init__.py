"""The run folder: its studies, their records, and the stored fits. It knows no analysis."""
