<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="killpoint" tests="21" skipped="0" failures="0" errors="0" time="13.369">
    <testsuite name="approval on ai-sdk" tests="7" skipped="0" errors="0" failures="0" time="7.112">
        <testcase name="approve" classname="approval on ai-sdk" time="0.884"/>
        <testcase name="decline" classname="approval on ai-sdk" time="0.896"/>
        <testcase name="disabled-capability" classname="approval on ai-sdk" time="1.064"/>
        <testcase name="revoked-access" classname="approval on ai-sdk" time="1.147"/>
        <testcase name="stale-record" classname="approval on ai-sdk" time="1.067"/>
        <testcase name="stop-after-acceptance" classname="approval on ai-sdk" time="1.266"/>
        <testcase name="wrong-tenant" classname="approval on ai-sdk" time="0.788"/>
    </testsuite>
    <testsuite name="approval on openai-agents" tests="7" skipped="0" errors="0" failures="0" time="10.294">
        <testcase name="approve" classname="approval on openai-agents" time="1.669"/>
        <testcase name="decline" classname="approval on openai-agents" time="1.819"/>
        <testcase name="disabled-capability" classname="approval on openai-agents" time="1.152"/>
        <testcase name="revoked-access" classname="approval on openai-agents" time="1.240"/>
        <testcase name="stale-record" classname="approval on openai-agents" time="1.329"/>
        <testcase name="stop-after-acceptance" classname="approval on openai-agents" time="1.885"/>
        <testcase name="wrong-tenant" classname="approval on openai-agents" time="1.200"/>
    </testsuite>
    <testsuite name="approval on langgraph" tests="7" skipped="0" errors="0" failures="0" time="8.814">
        <testcase name="approve" classname="approval on langgraph" time="1.573"/>
        <testcase name="decline" classname="approval on langgraph" time="1.788"/>
        <testcase name="disabled-capability" classname="approval on langgraph" time="1.118"/>
        <testcase name="revoked-access" classname="approval on langgraph" time="0.973"/>
        <testcase name="stale-record" classname="approval on langgraph" time="0.892"/>
        <testcase name="stop-after-acceptance" classname="approval on langgraph" time="1.383"/>
        <testcase name="wrong-tenant" classname="approval on langgraph" time="1.087"/>
    </testsuite>
</testsuites>
