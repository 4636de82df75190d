"""Tokens, roles and scopes: who may do and see what."""
