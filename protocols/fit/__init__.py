"""Fitting a request to one model. Each step changes the request in place and declares what that costs."""
