"""The small languages in definitions: tokens, expressions and text commands."""
