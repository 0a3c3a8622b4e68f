"""Other people's estimators, behind the interface of our own learners."""
