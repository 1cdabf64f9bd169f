# Avro, Protobuf or JSON Schema. The output's schemas go under the subject sensors.clean-value.
# Protobuf needs: pip install 'streamfilter[protobuf]'
kafka:
  bootstrap_servers: localhost:9092
  input: sensors.raw
  output: sensors.clean

schema_registry:
  url: http://localhost:8081 # for Apicurio, end it in /apis/ccompat/v6 or v7
  # username: cleaner
  # password: ${REGISTRY_PASSWORD}
