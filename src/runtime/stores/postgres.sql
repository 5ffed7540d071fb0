-- For `postgres --single -j`, where a command ends at a semicolon before an empty line. Every database is a copy of this one.

-- Hooks are the first of these, and the app is the second. It owns what a hook has made, and no policy spares it for being a superuser.
CREATE ROLE killpoint_hook LOGIN SUPERUSER PASSWORD '{password}';

CREATE ROLE killpoint LOGIN CREATEROLE CREATEDB PASSWORD '{password}' IN ROLE killpoint_hook, pg_read_all_settings;

-- So that an app's own migrations work: it is a superuser inside CREATE EXTENSION, and a member of each role that it has made.
CREATE FUNCTION pg_catalog.killpoint_allow() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog SET client_min_messages = error AS $$
DECLARE other name;
BEGIN
    IF tg_tag = 'CREATE EXTENSION' THEN
        IF session_user <> 'killpoint' THEN RETURN; END IF;
        EXECUTE 'ALTER ROLE killpoint ' || CASE tg_event WHEN 'ddl_command_start' THEN 'SUPERUSER' ELSE 'NOSUPERUSER' END;
        RETURN;
    END IF;
    FOR other IN SELECT rolname FROM pg_roles r WHERE oid >= 16384 AND NOT pg_has_role('killpoint', r.oid, 'USAGE') LOOP
        BEGIN
            EXECUTE format('GRANT %I TO killpoint', other);
        EXCEPTION WHEN OTHERS THEN NULL;
        END;
    END LOOP;
END $$;

CREATE EVENT TRIGGER killpoint_before ON ddl_command_start
WHEN TAG IN ('CREATE EXTENSION', 'GRANT', 'ALTER DEFAULT PRIVILEGES', 'CREATE POLICY', 'CREATE SCHEMA', 'ALTER TABLE')
EXECUTE FUNCTION pg_catalog.killpoint_allow();

CREATE EVENT TRIGGER killpoint_after ON ddl_command_end WHEN TAG IN ('CREATE EXTENSION') EXECUTE FUNCTION pg_catalog.killpoint_allow();

CREATE DATABASE app OWNER killpoint;

