"""The scikit-learn estimators. They run the same jobs as the commands, on rows and models held in memory."""
