# Narrows RSpec to the focus, and reports each example.
require "json"
require "pathname"

module MendloopProbe
  REPORTS = ENV.fetch("MENDLOOP_REPORTS")
  TREE = Pathname.new(ENV.fetch("MENDLOOP_TREE"))
  FOCUS = JSON.parse("[#{File.read(File.join(REPORTS, 'focus.json'), encoding: 'UTF-8')}]").first
  REPORT = File.open(File.join(REPORTS, "rspec-#{Process.pid}.jsonl"), "a")
  REPORT.sync = true

  def self.file_of(metadata)
    Pathname.new(File.expand_path(metadata[:rerun_file_path])).relative_path_from(TREE).to_s
  end

  # An example with no title gets one from its matcher, which the code under test can change.
  def self.write(example, outcome, detail = "", mark = "")
    file = file_of(example.metadata)
    title = example.metadata[:description_args].join(" ")
    title = "example #{example.metadata[:scoped_id].split(':').last}" if title.empty?
    name = [file, example.example_group.metadata[:full_description], title].join(" > ")
    result = { name: name.scrub + mark, outcome: outcome, file: file, detail: detail.scrub }
    REPORT.puts(JSON.generate(result))
  end

  def self.example_started(event)
    write(event.example, "failed", "The process ended in the middle of this test.", "\0")
  end

  def self.example_passed(event)
    write(event.example, "passed")
  end

  def self.example_pending(event)
    write(event.example, "skipped")
  end

  def self.example_failed(event)
    error = event.example.exception
    write(event.example, "failed", ["#{error.class}: #{error.message}", *event.formatted_backtrace].join("\n"))
  end
end

# Neither the tests nor the programs that they start get our options.
ENV.delete("SPEC_OPTS")

RSpec.configure do |config|
  if MendloopProbe::FOCUS
    unwanted = ->(_, metadata) { !MendloopProbe::FOCUS.include?(MendloopProbe.file_of(metadata)) }
    config.filter_run_excluding(rerun_file_path: unwanted)
  end
  config.before(:suite) do
    events = %i[example_started example_passed example_pending example_failed]
    config.reporter.register_listener(MendloopProbe, *events)
  end
end
