"""The built-in notifiers. Nothing here is loaded until one is set up, or has something to send."""
