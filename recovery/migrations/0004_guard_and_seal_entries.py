from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from recovery.models import guards


def queue_for_sealing(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Every entry so far; and one more, which commits to the records of every run so far."""
    execute = schema_editor.execute
    into = "INSERT INTO recovery_unsealed (entry_id, workflow, run)"
    execute(f"{into} SELECT id, '', '' FROM recovery_auditentry ORDER BY id")
    if apps.get_model("recovery", "Run").objects.exists():
        entry = apps.get_model("recovery", "AuditEntry").objects.create(
            kind="log.upgraded", actor="the console", data="{}"
        )
        execute(f"{into} VALUES (%s, '', '')", [entry.pk])
        execute(f"{into} SELECT %s, workflow, name FROM recovery_run ORDER BY id", [entry.pk])


def guard(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    guards.guard(schema_editor.connection)


def unguard(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    guards.unguard(schema_editor.connection)


class Migration(migrations.Migration):
    dependencies = [("recovery", "0003_sealed_log")]

    operations = [
        migrations.RunPython(guard, unguard),
        migrations.RunPython(queue_for_sealing, migrations.RunPython.noop),
    ]
