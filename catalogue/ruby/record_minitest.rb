# frozen_string_literal: true

# Run the tests even if they never require `autorun`.
require 'minitest/autorun'

module Tollbox
  # Records each result, whichever reporter it goes to.
  module RecordedMinitest
    def run
      super.tap do |result|
        outcome = result.skipped? && !Verify.through_code?(result.failure) ? :skip : :fail
        error = result.failure.respond_to?(:error) ? result.failure.error : result.failure
        Verify.test("#{result.klass}##{result.name}", result.passed? ? :pass : outcome, error)
      end
    end
  end
end

Minitest::Test.prepend(Tollbox::RecordedMinitest)
