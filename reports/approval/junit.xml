<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="killpoint" tests="21" skipped="0" failures="0" errors="0" time="5.300">
    <testsuite name="approval on ai-sdk" tests="7" skipped="0" errors="0" failures="0" time="3.151">
        <testcase name="approve" classname="approval on ai-sdk" time="0.490"/>
        <testcase name="decline" classname="approval on ai-sdk" time="0.461"/>
        <testcase name="disabled-capability" classname="approval on ai-sdk" time="0.391"/>
        <testcase name="revoked-access" classname="approval on ai-sdk" time="0.382"/>
        <testcase name="stale-record" classname="approval on ai-sdk" time="0.467"/>
        <testcase name="stop-after-acceptance" classname="approval on ai-sdk" time="0.610"/>
        <testcase name="wrong-tenant" classname="approval on ai-sdk" time="0.350"/>
    </testsuite>
    <testsuite name="approval on openai-agents" tests="7" skipped="0" errors="0" failures="0" time="3.654">
        <testcase name="approve" classname="approval on openai-agents" time="0.460"/>
        <testcase name="decline" classname="approval on openai-agents" time="0.416"/>
        <testcase name="disabled-capability" classname="approval on openai-agents" time="0.439"/>
        <testcase name="revoked-access" classname="approval on openai-agents" time="0.445"/>
        <testcase name="stale-record" classname="approval on openai-agents" time="0.532"/>
        <testcase name="stop-after-acceptance" classname="approval on openai-agents" time="0.835"/>
        <testcase name="wrong-tenant" classname="approval on openai-agents" time="0.527"/>
    </testsuite>
    <testsuite name="approval on langgraph" tests="7" skipped="0" errors="0" failures="0" time="3.650">
        <testcase name="approve" classname="approval on langgraph" time="0.453"/>
        <testcase name="decline" classname="approval on langgraph" time="0.432"/>
        <testcase name="disabled-capability" classname="approval on langgraph" time="0.383"/>
        <testcase name="revoked-access" classname="approval on langgraph" time="0.422"/>
        <testcase name="stale-record" classname="approval on langgraph" time="0.605"/>
        <testcase name="stop-after-acceptance" classname="approval on langgraph" time="0.892"/>
        <testcase name="wrong-tenant" classname="approval on langgraph" time="0.463"/>
    </testsuite>
</testsuites>
