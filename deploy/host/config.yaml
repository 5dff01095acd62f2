# The settings of nodetally.service. Each key is a flag of `nodetally run`: see nodetally(1).

# The pages need no password. To let a Prometheus on another host in, write ":9478".
listen: 127.0.0.1:9478

# To refuse new inodes to these services when one of them uses up the filesystem's:
#enforce: [contain]
#contain-cgroups: [backup.service, /system.slice/ci-*.service]

# On a Kubernetes node:
#kubeconfig: /etc/nodetally/kubeconfig
#node-name: node1
#enforce: [evict, taint, contain]
