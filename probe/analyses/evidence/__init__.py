"""Is a sense there, did the model learn it, and in how few neurons?"""
