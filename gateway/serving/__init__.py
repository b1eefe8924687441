"""From a connection to the view that answers it."""
