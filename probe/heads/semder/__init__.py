"""SeMDER (Zhang, Xiong and Su 2016), and SCNN, which is SeMDER without its memory."""
