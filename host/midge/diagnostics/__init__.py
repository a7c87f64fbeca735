"""What the sensor makes of a blinking LED, for choosing a frequency and camera settings (Hofstetter, section 3.2)."""
