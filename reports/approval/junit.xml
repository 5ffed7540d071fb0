<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="killpoint" tests="21" skipped="0" failures="0" errors="0" time="51.801">
    <testsuite name="approval on ai-sdk" tests="7" skipped="0" errors="0" failures="0" time="13.208">
        <testcase name="approve" classname="approval on ai-sdk" time="2.001"/>
        <testcase name="decline" classname="approval on ai-sdk" time="1.728"/>
        <testcase name="disabled-capability" classname="approval on ai-sdk" time="1.729"/>
        <testcase name="revoked-access" classname="approval on ai-sdk" time="1.660"/>
        <testcase name="stale-record" classname="approval on ai-sdk" time="1.740"/>
        <testcase name="stop-after-acceptance" classname="approval on ai-sdk" time="2.658"/>
        <testcase name="wrong-tenant" classname="approval on ai-sdk" time="1.692"/>
    </testsuite>
    <testsuite name="approval on openai-agents" tests="7" skipped="0" errors="0" failures="0" time="18.727">
        <testcase name="approve" classname="approval on openai-agents" time="2.125"/>
        <testcase name="decline" classname="approval on openai-agents" time="1.844"/>
        <testcase name="disabled-capability" classname="approval on openai-agents" time="2.236"/>
        <testcase name="revoked-access" classname="approval on openai-agents" time="2.750"/>
        <testcase name="stale-record" classname="approval on openai-agents" time="2.814"/>
        <testcase name="stop-after-acceptance" classname="approval on openai-agents" time="4.240"/>
        <testcase name="wrong-tenant" classname="approval on openai-agents" time="2.718"/>
    </testsuite>
    <testsuite name="approval on langgraph" tests="7" skipped="0" errors="0" failures="0" time="19.689">
        <testcase name="approve" classname="approval on langgraph" time="2.800"/>
        <testcase name="decline" classname="approval on langgraph" time="2.662"/>
        <testcase name="disabled-capability" classname="approval on langgraph" time="2.741"/>
        <testcase name="revoked-access" classname="approval on langgraph" time="2.855"/>
        <testcase name="stale-record" classname="approval on langgraph" time="2.808"/>
        <testcase name="stop-after-acceptance" classname="approval on langgraph" time="3.014"/>
        <testcase name="wrong-tenant" classname="approval on langgraph" time="2.809"/>
    </testsuite>
</testsuites>
