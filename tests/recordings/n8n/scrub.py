"""Take what describes the machine out of `spans.pb`."""

import re
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

PRIVATE = re.compile(r"^(host|process|os)\.|stacktrace|instance\.id")

path = Path(__file__).with_name("spans.pb")
request = ExportTraceServiceRequest.FromString(path.read_bytes())
for batch in request.resource_spans:
    events = [event for scope in batch.scope_spans for span in scope.spans for event in span.events]
    for holder in (batch.resource, *events):
        for attribute in [each for each in holder.attributes if PRIVATE.search(each.key)]:
            holder.attributes.remove(attribute)
path.write_bytes(request.SerializeToString())
