"""People: their accounts, their roles and how they log in."""
