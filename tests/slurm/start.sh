#!/usr/bin/env bash
# Installs and starts a one-node Slurm on loopback, for the opt-in tests. Run it as root on a disposable Debian machine:
#   bash tests/slurm/start.sh && SLURM_CONF=/tmp/trl-slurm/slurm.conf TRL_TEST_SLURM=1 uv run pytest -n0 -k slurm
#   SLURM_CONF=/tmp/trl-slurm/slurm.conf scontrol shutdown
set -euo pipefail
state=/tmp/trl-slurm
node=$(hostname -s)

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends slurm-wlm munge
mkdir -p "$state/spool"
cat >"$state/slurm.conf" <<EOF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
# A requeued job waits for its credential to expire: two minutes, by default.
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=8000
PartitionName=test Nodes=ALL Default=YES State=UP
EOF
export SLURM_CONF=$state/slurm.conf
munged --force --socket="$state/munge.socket" --pid-file="$state/munged.pid" --log-file="$state/munged.log"
slurmctld
slurmd
for _ in $(seq 30); do
  [ "$(sinfo --noheader --format=%t)" = idle ] && exit 0
  sleep 1
done
echo "Slurm did not start; see the logs in $state" >&2
exit 1
