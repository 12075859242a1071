"""The linear SVM of Zhang, Xiong and Su (2016), and its features."""
