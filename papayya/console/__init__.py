"""The admin pages that span apps. Nothing imports this one."""
