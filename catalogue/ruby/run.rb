# frozen_string_literal: true

# Runs a program as Ruby itself would. Ruby opens its script before anything can wait for the job, so this is the script.
require_relative 'template'

# This file exists when the output is streamed, and then nothing may be buffered.
$stdout.sync = true if File.exist?('/tmp/.tollbox/live')
$PROGRAM_NAME = ARGV.shift
File.open($PROGRAM_NAME, 'r:UTF-8').then do |file|
  file.each_line.any? { |line| line.b.chomp == '__END__' } ? Object.const_set(:DATA, file) : file.close
end
begin
  RubyVM::InstructionSequence.compile_file($PROGRAM_NAME).eval
rescue Exception # rubocop:disable Lint/RescueException
  Enumerator.produce($!) { |error| error.cause or raise StopIteration }.each do |error|
    error.set_backtrace(error.backtrace.grep_v(/\A#{__FILE__}:/o)) if error.backtrace && !error.frozen?
  end
  raise
end
