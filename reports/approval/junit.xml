<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="killpoint" tests="21" skipped="0" failures="0" errors="0" time="6.969">
    <testsuite name="approval on ai-sdk" tests="7" skipped="0" errors="0" failures="0" time="4.457">
        <testcase name="approve" classname="approval on ai-sdk" time="0.612"/>
        <testcase name="decline" classname="approval on ai-sdk" time="0.608"/>
        <testcase name="disabled-capability" classname="approval on ai-sdk" time="0.604"/>
        <testcase name="revoked-access" classname="approval on ai-sdk" time="0.597"/>
        <testcase name="stale-record" classname="approval on ai-sdk" time="0.600"/>
        <testcase name="stop-after-acceptance" classname="approval on ai-sdk" time="0.847"/>
        <testcase name="wrong-tenant" classname="approval on ai-sdk" time="0.589"/>
    </testsuite>
    <testsuite name="approval on openai-agents" tests="7" skipped="0" errors="0" failures="0" time="5.037">
        <testcase name="approve" classname="approval on openai-agents" time="0.734"/>
        <testcase name="decline" classname="approval on openai-agents" time="0.747"/>
        <testcase name="disabled-capability" classname="approval on openai-agents" time="0.645"/>
        <testcase name="revoked-access" classname="approval on openai-agents" time="0.697"/>
        <testcase name="stale-record" classname="approval on openai-agents" time="0.668"/>
        <testcase name="stop-after-acceptance" classname="approval on openai-agents" time="0.851"/>
        <testcase name="wrong-tenant" classname="approval on openai-agents" time="0.695"/>
    </testsuite>
    <testsuite name="approval on langgraph" tests="7" skipped="0" errors="0" failures="0" time="4.097">
        <testcase name="approve" classname="approval on langgraph" time="0.522"/>
        <testcase name="decline" classname="approval on langgraph" time="0.533"/>
        <testcase name="disabled-capability" classname="approval on langgraph" time="0.591"/>
        <testcase name="revoked-access" classname="approval on langgraph" time="0.599"/>
        <testcase name="stale-record" classname="approval on langgraph" time="0.589"/>
        <testcase name="stop-after-acceptance" classname="approval on langgraph" time="0.701"/>
        <testcase name="wrong-tenant" classname="approval on langgraph" time="0.562"/>
    </testsuite>
</testsuites>
