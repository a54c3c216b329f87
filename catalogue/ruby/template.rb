# frozen_string_literal: true

# In a template, returns once in each fork, when its job's files are in place. Ruby reseeds after a fork by itself.
if ENV.delete('TOLLBOX_TEMPLATE')
  ENV.delete('LD_PRELOAD')
  GC.start
  ENV['TOLLBOX_FORK_JOBS'] = '1'
  exit!(1) if fork
  IO.open(3, 'r:UTF-8') { |channel| ARGV.concat(channel.read.split("\0", -1)[0...-1]) }
end
