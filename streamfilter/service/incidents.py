"""Incidents as messages."""

import json

from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.service.interfaces import Message


def incident_message(incident: Incident, limit: int) -> Message:
    """Its key is its id. To fit in `limit` bytes it names fewer sensors, then drops its reason."""
    content = incident.message()
    while len(value := json.dumps(content).encode()) > limit and content["reason"]:
        if len(sensors := content["sensors"]) > 1:
            content["sensors"] = sensors[: len(sensors) // 2]
        else:
            content["reason"] = ""
    return incident.id.encode(), value, None, None
