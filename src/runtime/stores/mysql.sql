CREATE USER killpoint;
GRANT ALL ON *.* TO killpoint WITH GRANT OPTION;
REVOKE FILE, SHUTDOWN, SUPER, SYSTEM_VARIABLES_ADMIN, SYSTEM_USER ON *.* FROM killpoint;
ALTER USER root@localhost ACCOUNT LOCK;
CREATE DATABASE app;
DELIMITER $$
CREATE DEFINER = killpoint PROCEDURE sys.killpoint_empty()
BEGIN
    emptying: LOOP
        SET @next = COALESCE(
            (SELECT CONCAT('DROP DATABASE ', sys.quote_identifier(schema_name)) FROM information_schema.schemata
                WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') LIMIT 1),
            (SELECT CONVERT(CONCAT('DROP USER ', QUOTE(user), '@', QUOTE(host)) USING utf8mb4) FROM mysql.user
                WHERE user NOT IN ('root', 'killpoint') AND user NOT LIKE 'mysql.%' LIMIT 1));
        IF @next IS NULL THEN LEAVE emptying; END IF;
        PREPARE next_drop FROM @next;
        EXECUTE next_drop;
    END LOOP;
    CREATE DATABASE app;
END$$
DELIMITER ;
