<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="killpoint" tests="21" skipped="0" failures="0" errors="0" time="7.209">
    <testsuite name="approval on ai-sdk" tests="7" skipped="0" errors="0" failures="0" time="3.976">
        <testcase name="approve" classname="approval on ai-sdk" time="0.506"/>
        <testcase name="decline" classname="approval on ai-sdk" time="0.459"/>
        <testcase name="disabled-capability" classname="approval on ai-sdk" time="0.453"/>
        <testcase name="revoked-access" classname="approval on ai-sdk" time="0.456"/>
        <testcase name="stale-record" classname="approval on ai-sdk" time="0.641"/>
        <testcase name="stop-after-acceptance" classname="approval on ai-sdk" time="0.901"/>
        <testcase name="wrong-tenant" classname="approval on ai-sdk" time="0.560"/>
    </testsuite>
    <testsuite name="approval on openai-agents" tests="7" skipped="0" errors="0" failures="0" time="5.805">
        <testcase name="approve" classname="approval on openai-agents" time="0.820"/>
        <testcase name="decline" classname="approval on openai-agents" time="0.654"/>
        <testcase name="disabled-capability" classname="approval on openai-agents" time="0.858"/>
        <testcase name="revoked-access" classname="approval on openai-agents" time="0.815"/>
        <testcase name="stale-record" classname="approval on openai-agents" time="0.632"/>
        <testcase name="stop-after-acceptance" classname="approval on openai-agents" time="1.356"/>
        <testcase name="wrong-tenant" classname="approval on openai-agents" time="0.670"/>
    </testsuite>
    <testsuite name="approval on langgraph" tests="7" skipped="0" errors="0" failures="0" time="4.300">
        <testcase name="approve" classname="approval on langgraph" time="0.604"/>
        <testcase name="decline" classname="approval on langgraph" time="0.596"/>
        <testcase name="disabled-capability" classname="approval on langgraph" time="0.519"/>
        <testcase name="revoked-access" classname="approval on langgraph" time="0.546"/>
        <testcase name="stale-record" classname="approval on langgraph" time="0.616"/>
        <testcase name="stop-after-acceptance" classname="approval on langgraph" time="0.811"/>
        <testcase name="wrong-tenant" classname="approval on langgraph" time="0.608"/>
        <system-out>Not tried: faults that no scenario names, which the explore command searches.</system-out>
    </testsuite>
</testsuites>
