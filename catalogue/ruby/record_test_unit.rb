# frozen_string_literal: true

require 'test/unit'
require 'test/unit/testresult'

module Tollbox
  # Records each result, whichever runner it goes to.
  module RecordedTestUnit
    def run(result, **)
      known = result.faults.size
      super.tap do
        fault = result.faults.drop(known).find(&:critical?)
        error = fault && RuntimeError.new(fault.message).tap { |one| one.set_backtrace(fault.location) }
        outcome = interrupted? ? :skip : :pass
        Verify.test("#{self.class}##{method_name}", fault ? :fail : outcome, error)
      end
    end
  end
end

Test::Unit::TestCase.prepend(Tollbox::RecordedTestUnit)
