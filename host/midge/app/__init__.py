"""What the commands do, for Python too: the loop that runs any job, and verify, doctor, demo, convert and info."""
