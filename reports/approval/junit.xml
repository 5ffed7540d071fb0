<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="killpoint" tests="21" skipped="0" failures="0" errors="0" time="4.863">
    <testsuite name="approval on ai-sdk" tests="7" skipped="0" errors="0" failures="0" time="3.338">
        <testcase name="approve" classname="approval on ai-sdk" time="0.655"/>
        <testcase name="decline" classname="approval on ai-sdk" time="0.683"/>
        <testcase name="disabled-capability" classname="approval on ai-sdk" time="0.360"/>
        <testcase name="revoked-access" classname="approval on ai-sdk" time="0.443"/>
        <testcase name="stale-record" classname="approval on ai-sdk" time="0.335"/>
        <testcase name="stop-after-acceptance" classname="approval on ai-sdk" time="0.524"/>
        <testcase name="wrong-tenant" classname="approval on ai-sdk" time="0.338"/>
    </testsuite>
    <testsuite name="approval on openai-agents" tests="7" skipped="0" errors="0" failures="0" time="3.724">
        <testcase name="approve" classname="approval on openai-agents" time="0.504"/>
        <testcase name="decline" classname="approval on openai-agents" time="0.516"/>
        <testcase name="disabled-capability" classname="approval on openai-agents" time="0.494"/>
        <testcase name="revoked-access" classname="approval on openai-agents" time="0.488"/>
        <testcase name="stale-record" classname="approval on openai-agents" time="0.503"/>
        <testcase name="stop-after-acceptance" classname="approval on openai-agents" time="0.726"/>
        <testcase name="wrong-tenant" classname="approval on openai-agents" time="0.493"/>
    </testsuite>
    <testsuite name="approval on langgraph" tests="7" skipped="0" errors="0" failures="0" time="2.622">
        <testcase name="approve" classname="approval on langgraph" time="0.370"/>
        <testcase name="decline" classname="approval on langgraph" time="0.348"/>
        <testcase name="disabled-capability" classname="approval on langgraph" time="0.369"/>
        <testcase name="revoked-access" classname="approval on langgraph" time="0.357"/>
        <testcase name="stale-record" classname="approval on langgraph" time="0.346"/>
        <testcase name="stop-after-acceptance" classname="approval on langgraph" time="0.488"/>
        <testcase name="wrong-tenant" classname="approval on langgraph" time="0.344"/>
        <system-out>Not tried: faults that no scenario names, which the explore command searches.</system-out>
    </testsuite>
</testsuites>
