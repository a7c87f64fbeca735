"""Identify and track blinking LEDs: Hofstetter's thesis, chapter 3."""
