# Settings of krikri-agent. The environment (KRIKRI_STATE_DIR, ...) overrides them,
# and a flag (--state-dir, ...) overrides both. These are the defaults.

# state_dir: /var/lib/krikri-agent
# run_timeout: 12h

# For krikri-agent watch:
# interval: 5m
# drop_dir: /var/lib/krikri-agent/drop
