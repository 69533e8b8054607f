"""The server: a supervisor that loads and checks each model, and worker processes that answer with it."""
