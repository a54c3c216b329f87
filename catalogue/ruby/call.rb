# frozen_string_literal: true

require 'set'
require_relative 'harness'

module Tollbox
  class Unfit < StandardError
  end

  # Converts JSON to arguments, and results to JSON.
  module Values
    LINKS = { 'ListNode' => %w[next], 'TreeNode' => %w[left right] }.freeze

    # Online judges define ListNode and TreeNode, so solutions often do not.
    def self.provide_nodes(source)
      LINKS.reject { |name, _| source.match?(/^\s*(class #{name}\b|#{name} *=)/) }.each do |name, links|
        node = Object.const_set(name, Class.new { attr_accessor :val, *links })
        node.define_method(:initialize) do |val = 0, *others|
          @val = val
          links.zip(others) { |link, other| send("#{link}=", other) }
        end
      end
    end

    def self.decode(value, type)
      return value unless value.is_a?(Array) && type
      return value.map { |item| decode(item, type.chomp('[]')) } if type.end_with?('[]')
      return value unless LINKS.key?(type)

      nodes = value.map { |item| item.nil? ? nil : Object.const_get(type).new(item) }
      children = nodes.drop(1)
      nodes.compact.product(LINKS[type]) { |node, link| node.send("#{link}=", children.shift) }
      nodes.first
    end

    def self.encode(value, depth = 0)
      raise Unfit, 'The result nests more than 120 deep, or holds itself.' if depth > 120

      case value
      when nil, true, false, Integer then value
      when String, Symbol then Tollbox.text(value)
      when Numeric then number(value)
      when Set then { "\0set" => encode(value.to_a, depth) }
      when Hash, Struct then value.to_h { |key, item| [Tollbox.text(key), encode(item, depth + 1)] }
      when Enumerable then value.to_a.map { |item| encode(item, depth + 1) }
      else encode(level_order(value), depth)
      end
    end

    # A Rational or a BigDecimal that is whole keeps all its digits.
    def self.number(value)
      return value.to_s unless value.finite?

      !value.is_a?(Float) && value == value.to_i ? value.to_i : value.to_f
    end

    def self.level_order(root)
      links = LINKS.fetch(root.class.name) { raise Unfit, "The result holds a #{root.class}, which has no form in JSON." }
      nodes = [root]
      nodes.each do |node|
        raise Unfit, "The result's nodes form a cycle." if nodes.size > 4_000_000

        nodes.concat(links.map { |link| node.send(link) }) if node
      end
      nodes.pop until nodes.last
      nodes.map { |node| node&.val }
    end
  end

  # Function mode: calls one method with each case's arguments, and records its result or error.
  module Call
    FUNCTION = REQUEST['function']
    STREAMS = [$stdout, $stderr].freeze
    TYPES = FUNCTION['parameters'].to_h { |parameter| parameter.values_at('name', 'type') }

    def self.find(name = FUNCTION['name'])
      return TOPLEVEL_BINDING.receiver.method(name) unless FUNCTION['class']

      owner = ObjectSpace.each_object(Module).find { |one| one.name&.split('::')&.last == FUNCTION['class'] && defines?(one, name) }
      return owner.method(name) if owner.singleton_class.method_defined?(name, false)

      (owner.is_a?(Class) ? owner.new : Object.new.extend(owner)).method(name)
    end

    def self.defines?(owner, name)
      [owner, owner.singleton_class].any? { |one| one.method_defined?(name, false) || one.private_method_defined?(name, false) }
    end

    # Each argument with its parameter's name, split into those passed by position and by keyword.
    def self.arguments(target, current)
      given = current['args'].zip(current['names'] || TYPES.keys).map { |value, name| [name, Values.decode(value, TYPES[name])] }
      kinds = target.parameters.to_h { |kind, name| [name.to_s, kind] }
      placed, keywords = given.partition { |name, _| !%i[key keyreq].include?(kinds[name]) }
      unless placed.size >= kinds.values.count(:req) && (kinds.value?(:rest) || placed.size <= kinds.size)
        raise Unfit, 'The case has the wrong number of arguments.'
      end

      [placed.map(&:last), keywords.to_h.transform_keys(&:to_sym)]
    end

    def self.call(target, placed, keywords)
      result = target.call(*placed, **keywords)
    rescue Exception => e # rubocop:disable Lint/RescueException
      threw(e)
    else
      from = REQUEST['resultFrom']
      result, type = from ? [placed[from], TYPES.values[from]] : [result, FUNCTION['returns']]
      { returned: result.nil? && Values::LINKS.key?(type) ? [] : Values.encode(result) }
    end

    def self.threw(error)
      Tollbox.show(error)
      { threw: { types: error.class.ancestors.grep(Class).map(&:to_s), message: Tollbox.text(error.message) } }
    end

    # A design problem: makes an object, and calls its methods in turn. Cases spell them as Java does.
    def self.call_methods(names, argument_lists)
      instance = Object.const_get(names.first).new(*argument_lists.first)
      known = FUNCTION['methods'].to_h { |method| [method['name'].downcase.delete('_?!'), method['name']] }
      results = names.zip(argument_lists).drop(1).map do |name, given|
        name = known.fetch(name.downcase.delete('_'), name)
        raise Unfit, "#{names.first} has no method #{name}." unless instance.respond_to?(name)

        result = instance.public_send(name, *given)
        # Every method returns its last value, so only a comment can say that there is no result.
        is_void = FUNCTION['methods'].any? { |method| method['name'] == name && method['returns']&.casecmp?('void') }
        is_void ? nil : Values.encode(result)
      end
      { returned: [nil, *results] }
    rescue Unfit
      raise
    rescue Exception => e # rubocop:disable Lint/RescueException
      threw(e)
    end

    def self.run_case(current)
      return call_methods(*current['args']) if FUNCTION['marks'].include?('design')

      target = find
      call(target, *arguments(target, current))
    end

    def self.microseconds
      Process.clock_gettime(Process::CLOCK_MONOTONIC, :microsecond)
    end

    def self.end_case(began)
      STREAMS.each { |stream| (stream << REQUEST['separator']).flush }
      Tollbox.record(took: microseconds - began)
    end

    def self.run
      Values.provide_nodes(File.read(CODE).scrub)
      require CODE
      [REQUEST, *REQUEST['more']].each do |current|
        began = microseconds
        Tollbox.record(run_case(current))
        end_case(began) unless REQUEST['more'].empty?
      end
    rescue Unfit => e
      Tollbox.record(unfit: e.message)
    rescue StandardError, ScriptError => e
      Tollbox.show(e)
      kind = e.is_a?(SyntaxError) ? :broken : :unfit
      Tollbox.record(kind => "The code failed before the call: #{e.class}: #{Tollbox.text(e.message)}")
    end
  end
end

Tollbox::Call.run
