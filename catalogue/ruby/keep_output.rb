# The sandbox sends SIGXCPU shortly before SIGKILL. Flush then, or buffered output is lost.
trap("XCPU") do
  STDOUT.flush
ensure
  Process.kill("KILL", Process.pid)
end
