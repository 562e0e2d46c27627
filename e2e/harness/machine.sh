#!/usr/bin/env bash
# A machine for tests: a kubelet and its containerd in namespaces, with the image test.invalid/busybox:1.
#
#   machine.sh check_host                         fails, and says why, if no package would let this host run one
#   machine.sh check                              also fails if a program is not installed
#   machine.sh run NAME PROVIDER_ID FOLDER TAINT  runs until it is killed
#   machine.sh clean NAME                         removes its cgroups once they are empty
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
image=test.invalid/busybox:1
hierarchies=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)

lacks() {
  echo "$*" >&2
  exit 1
}

check_host() {
  unshare --net --mount --pid --fork true 2>/dev/null || lacks "it may not make namespaces"
  for hierarchy in "${hierarchies[@]}"; do
    [[ -w /sys/fs/cgroup/$hierarchy/cgroup.procs && ! -L /sys/fs/cgroup/$hierarchy ]] || lacks "it has no writable cgroup v1 $hierarchy"
  done
}

check() {
  check_host
  for program in buildah containerd ctr runc busybox ip "$KUBELET" /usr/lib/cni/bridge; do
    command -v "$program" >/dev/null || lacks "$program is not installed"
  done
  ! ldd "$(command -v busybox)" >/dev/null 2>&1 || lacks "busybox is not static"
}

# The folder of the machine $2 in the hierarchy $1, below the group of the caller.
cgroup() {
  echo "/sys/fs/cgroup/$1$(sed -nE "s/^[0-9]+:(name=)?$1://p" /proc/self/cgroup)/joiner-test-$2"
}

run() {
  for hierarchy in "${hierarchies[@]}"; do
    group=$(cgroup "$hierarchy" "$1")
    mkdir "$group"
    if [[ $hierarchy == cpuset ]]; then
      cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
      cat "$group/../cpuset.mems" >"$group/cpuset.mems"
    fi
    echo $$ >"$group/cgroup.procs"
  done
  exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc "$0" boot "$@"
}

clean() {
  for hierarchy in "${hierarchies[@]}"; do
    group=$(cgroup "$hierarchy" "$1")
    for _ in {1..100}; do
      [[ -d $group ]] || break
      find "$group" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.1
    done
  done
}

import_image() {
  mkdir -p /run/image/root/bin
  cp "$(command -v busybox)" /run/image/root/bin
  cd /run/image
  tar -cf layer.tar -C root .
  local digest
  digest=$(sha256sum layer.tar)
  cat >config.json <<END
{"architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')", "os": "linux",
 "config": {"Cmd": ["/bin/busybox", "sleep", "86400"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$image\"], \"Layers\": [\"layer.tar\"]}]" >manifest.json
  tar -cf image.tar manifest.json config.json layer.tar
  until ctr --namespace k8s.io images import --snapshotter native image.tar; do sleep 0.2; done
}

boot() {
  local name=$1 provider_id=$2 folder=$3 taint=$4
  hostname "$name"
  ip link set lo up
  ip link add uplink type veth peer name nowhere
  ip address add 10.250.0.2/24 dev uplink
  ip address add 10.96.0.1/32 dev lo
  ip link set uplink up
  echo "network is up"

  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for hierarchy in "${hierarchies[@]}"; do
    mkdir "/sys/fs/cgroup/$hierarchy"
    mount -t cgroup -o "${hierarchy/systemd/none,name=systemd}" cgroup "/sys/fs/cgroup/$hierarchy"
  done
  mkdir -p "$folder/shared"
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /var
  mkdir -p /var/shared /run/cni
  ln -s /run /var/run
  mount --bind "$folder/shared" /var/shared
  # The kubelet would set these for the whole host.
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
    cat "/proc/sys/$setting" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared /

  cat >/run/cni/pods.conf <<END
{"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "isDefaultGateway": true,
 "ipam": {"type": "host-local", "subnet": "10.251.0.0/24"}}
END
  cat >/run/containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$image"
restrict_oom_score_adj = true
disable_apparmor = true
containerd.snapshotter = "native"
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/run/cni"}
END
  cat >/run/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
providerID: $provider_id
registerWithTaints: [{key: ${taint%:*}, effect: ${taint#*:}}]
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /var/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
nodeStatusUpdateFrequency: 1s
END
  containerd --config /run/containerd.toml &
  import_image
  find "$folder" -maxdepth 1 -name '*.image.tar' -exec ctr --namespace k8s.io images import --snapshotter native {} \;
  # The kubelet can crash as it starts. On a real machine, systemd starts it again.
  until "$KUBELET" --config /run/kubelet.yaml --kubeconfig "$folder/admin.kubeconfig" --node-ip 10.250.0.2; do
    sleep 1
  done &
  wait -n
}

"$@"
