<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="killpoint" tests="21" skipped="0" failures="0" errors="0" time="19.368">
    <testsuite name="approval on ai-sdk" tests="7" skipped="0" errors="0" failures="0" time="9.475">
        <testcase name="approve" classname="approval on ai-sdk" time="1.335"/>
        <testcase name="decline" classname="approval on ai-sdk" time="1.233"/>
        <testcase name="disabled-capability" classname="approval on ai-sdk" time="0.993"/>
        <testcase name="revoked-access" classname="approval on ai-sdk" time="1.283"/>
        <testcase name="stale-record" classname="approval on ai-sdk" time="1.450"/>
        <testcase name="stop-after-acceptance" classname="approval on ai-sdk" time="1.952"/>
        <testcase name="wrong-tenant" classname="approval on ai-sdk" time="1.229"/>
    </testsuite>
    <testsuite name="approval on openai-agents" tests="7" skipped="0" errors="0" failures="0" time="15.598">
        <testcase name="approve" classname="approval on openai-agents" time="1.993"/>
        <testcase name="decline" classname="approval on openai-agents" time="2.089"/>
        <testcase name="disabled-capability" classname="approval on openai-agents" time="1.766"/>
        <testcase name="revoked-access" classname="approval on openai-agents" time="1.956"/>
        <testcase name="stale-record" classname="approval on openai-agents" time="2.186"/>
        <testcase name="stop-after-acceptance" classname="approval on openai-agents" time="3.317"/>
        <testcase name="wrong-tenant" classname="approval on openai-agents" time="2.291"/>
    </testsuite>
    <testsuite name="approval on langgraph" tests="7" skipped="0" errors="0" failures="0" time="13.453">
        <testcase name="approve" classname="approval on langgraph" time="1.226"/>
        <testcase name="decline" classname="approval on langgraph" time="1.738"/>
        <testcase name="disabled-capability" classname="approval on langgraph" time="1.988"/>
        <testcase name="revoked-access" classname="approval on langgraph" time="1.940"/>
        <testcase name="stale-record" classname="approval on langgraph" time="1.975"/>
        <testcase name="stop-after-acceptance" classname="approval on langgraph" time="2.710"/>
        <testcase name="wrong-tenant" classname="approval on langgraph" time="1.876"/>
        <system-out>Not tried: faults that no scenario names, which the explore command searches.</system-out>
    </testsuite>
</testsuites>
