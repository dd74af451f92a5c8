"""`[[notify]]`: alerts on a phone, through Apprise."""
