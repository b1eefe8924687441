"""The management API, on Django REST framework. accounts.access decides who may do what."""
