"""Is a classifier's score real, and what is acting on it worth?"""
