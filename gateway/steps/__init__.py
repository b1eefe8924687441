"""The steps of an exchange: read the order, choose a call, relay it, deliver the answer and note it all."""
