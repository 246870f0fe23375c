"""Defines the interfaces that built-in and third-party devices and expectations implement."""
