# The sandbox sends SIGXCPU shortly before it kills, and what was printed should not die in a buffer.
trap("XCPU") do
  STDOUT.flush
ensure
  Process.kill("KILL", Process.pid)
end
