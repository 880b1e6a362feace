"""Small widgets that several parts of the window use. None of them reads text as markup."""
