-- For wrk: posts the bodies of a file in turn, which are parted by form feeds.
-- Its arguments are the file and the content type.
local requests, sent = {}, 0

function init(arguments)
  for body in io.open(arguments[1]):read("*a"):gmatch("[^\f]+") do
    table.insert(requests, wrk.format("POST", nil, { ["Content-Type"] = arguments[2] }, body))
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, failed, summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3)
end
