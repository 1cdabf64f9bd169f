import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Confluent Cloud's limits on a new topic. */
public class CloudPolicy implements CreateTopicPolicy {
  public void validate(RequestMetadata request) {
    var asked = request.configs();
    if (Long.parseLong(asked.getOrDefault("segment.bytes", "52428800")) < 52428800)
      throw new PolicyViolationException("segment.bytes is too small");
    if (Long.parseLong(asked.getOrDefault("max.message.bytes", "0")) > 8388608)
      throw new PolicyViolationException("max.message.bytes is too large");
  }

  public void configure(java.util.Map<String, ?> settings) {}

  public void close() {}
}
