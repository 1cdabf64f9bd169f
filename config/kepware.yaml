# Tags from a gateway, by a preset. The other presets are tags, telegraf, opcua and pi.
kafka:
  bootstrap_servers: localhost:9092
  input: kepware.raw
  output: kepware.clean

input:
  format: kepware
  period: 1s # the gateway's scan rate; learned if left out
  hold: 3d # a tag that reports only changes keeps its value this long

output:
  shape: input # consumers change only their topic; `rows` gives one message a period
  codes: opcua # add each flag's OPC UA status code
