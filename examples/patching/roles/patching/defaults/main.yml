# Set these in the inventory, as the play reads them before it starts:
#   patching_order   groups go in its numeric order; those without one go last
#   patching_batch   how many hosts of a group are patched at once (default 1)

# Whether to go on without the hosts that are offline. They are listed either way.
patching_skip_offline: false
# A host is online if it has answered the roll within this many minutes.
patching_roll_minutes: 120

# only_required, always or never
patching_reboot: only_required
patching_reboot_timeout: 900

# The next batch starts once this command succeeds.
patching_health_command: systemctl is-system-running --wait
patching_health_retries: 5
patching_health_delay: 10

# Lists of task files, which run in this order. The last two restore service,
# so they run after a failure too.
patching_hooks_monitoring_off: []
patching_hooks_snapshot: []
patching_hooks_before: []
patching_hooks_after: []
patching_hooks_monitoring_on: []
