#cloud-config
# Has an autoscaled machine join a pool under its instance id, and converge at once.
# Its image has the krikri-agent package, and has never been enrolled. The token is
# from `krikri-controller token workers --pool`.
write_files:
  - path: /run/krikri-token
    permissions: "0600"
    content: PUT-THE-TOKEN-HERE
runcmd:
  - krikri-agent enroll - --name "$(cloud-init query instance_id)" --wait-for 10m --run --quiet </run/krikri-token
  - rm /run/krikri-token
