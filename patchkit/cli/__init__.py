"""The click commands and their rendering: the only code that prints or exits."""
