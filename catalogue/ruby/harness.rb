# frozen_string_literal: true

require 'json'
require_relative 'template'

# Shared by the verify and call harnesses: reads the request, and writes the record of results.
module Tollbox
  REQUEST = JSON.parse(File.read('/tmp/.tollbox/order.json', encoding: 'UTF-8'), max_nesting: false)
  CODE = File.expand_path('code.rb')

  def self.record(event)
    File.write('/tmp/.tollbox/record.jsonl', "#{JSON.generate(event, max_nesting: false)}\n", mode: 'a')
  end

  def self.text(value)
    value.to_s.dup.force_encoding('UTF-8').scrub
  end

  # Prints an error without our frames.
  def self.show(error)
    error.set_backtrace(error.backtrace&.grep_v(%r{^(/opt/tollbox/|<internal:)}))
    warn error.full_message(highlight: false)
  end
end
