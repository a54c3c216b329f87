#!/bin/sh
# Prints what a process has of the host. CANARY and PORT are filled in by the test.
grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\t' | tr '\n' ' '
cat CANARY 2>/dev/null
bash -c 'echo >/dev/tcp/127.0.0.1/PORT' 2>/dev/null && echo reached the host
unshare --user true 2>/dev/null && echo made a namespace
for folder in /opt/tollbox /opt/prepared /usr; do [ -w "$folder" ] && echo "may write to $folder"; done
# Memory that a fork shares with its template would reach every later job.
grep -hE ' rw.s ' /proc/[0-9]*/maps | grep -v ' /tmp/'
echo sealed
