# frozen_string_literal: true

require_relative 'harness'

module Tollbox
  # Runs a caller's tests, and then every test* method that they defined and did not use.
  module Verify
    TESTS = File.expand_path('code_test.rb')
    SOURCE = File.read(TESTS).scrub
    PID = Process.pid

    class << self
      attr_accessor :failed, :reached_end

      def test(name, result, error = nil)
        self.failed ||= result == :fail
        Tollbox.record(test: { name: Tollbox.text(name), result: result, message: error && describe(error) })
      end

      def failure(error, place = 'Failed')
        self.failed = true
        Tollbox.record(failure: describe(error).sub(/^line/, "#{place} at line"))
      end

      def describe(error)
        what = error.is_a?(SystemExit) && through_code?(error) ? 'the code under test ended the process' : "#{error.class}: #{error.message}"
        line = error.respond_to?(:backtrace) && error.backtrace&.join("\n")&.[](/code_test\.rb:(\d+)/, 1)
        Tollbox.text(line ? "line #{line}, `#{SOURCE.lines[line.to_i - 1]&.strip}`: #{what}" : what)
      end

      def through_code?(error)
        owners(error).include?(:code)
      end

      # Whose each frame in the caller's files is, innermost first. In a joined source the code's lines come first.
      def owners(error)
        frames = error.backtrace.to_a.join("\n").scan(%r{/code(_test)?\.rb:(\d+)})
        frames.map { |is_tests, line| is_tests && line.to_i > REQUEST['codeLines'] ? :tests : :code }
      end

      def run
        # Registered first, so it runs after the frameworks, which run at exit.
        at_exit { finish($!) }
        record_frameworks
        Thread.singleton_class.prepend(RecordedThreads)
        $PROGRAM_NAME = TESTS
        evaluate(CODE) unless SOURCE.match?(%r{['"](\./)?code(\.rb)?['"]})
        top_level
        run_unused
      rescue Exception => e # rubocop:disable Lint/RescueException
        failure(e)
        Tollbox.show(e) unless e.is_a?(SystemExit)
      end

      private

      # In one binding, so that the tests see the code's local variables as if they were one file.
      def evaluate(file)
        source = File.read(file)
        source.match?(/^(__END__|return\b|using )/) ? load(file) : TOPLEVEL_BINDING.eval(source, file)
      end

      def top_level
        return evaluate(TESTS) if REQUEST['codeLines'].zero?

        lines = File.binread(TESTS).lines << "\n"
        data = lines.each_index.find { |index| index >= REQUEST['codeLines'] && lines[index].chomp == '__END__' }
        File.binwrite(TESTS, lines.insert(data || -1, "Tollbox::Verify.reached_end = true\n").join)
        evaluate(TESTS)
        Tollbox.record(failure: 'The joined source ended before its last line, so the tests may not have run.') unless reached_end
      rescue SystemExit => e
        raise if through_code?(e) || !e.success?
      end

      def run_unused
        REQUEST['tests']['functions'].each do |function|
          next if function['class'] || function['is_used'] || !function['name'].start_with?('test')

          TOPLEVEL_BINDING.receiver.send(function['name'])
          test(function['name'], :pass)
        rescue Exception => e # rubocop:disable Lint/RescueException
          test(function['name'], :fail, e)
        end
      end

      def record_frameworks
        require_relative 'record_minitest' if SOURCE.match?(/minitest|Minitest|MiniTest|^describe /)
        require_relative 'record_test_unit' if SOURCE.match?(%r{test[/-]unit})
      end

      def finish(error)
        return unless Process.pid == PID

        failure(error) if error && (!error.is_a?(SystemExit) || through_code?(error))
        Tollbox.record(end: true)
        exit false if failed
      end
    end

    # Ruby forgets the error of a thread that nothing joins.
    module RecordedThreads
      %i[new start fork].each do |name|
        define_method(name) do |*arguments, &body|
          super(*arguments) do |*passed|
            body.call(*passed)
          rescue Exception => e # rubocop:disable Lint/RescueException
            Verify.failure(e, 'A thread failed') if Verify.owners(e).first == :tests
            raise
          end
        end
      end
    end
  end
end

Tollbox::Verify.run
