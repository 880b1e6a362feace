"""Small windows of their own. Each is imported when it is first opened."""
