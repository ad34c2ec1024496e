from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recovery", "0009_exports"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="action",
            name="assigned_actions",
        ),
        migrations.RemoveIndex(
            model_name="proposal",
            name="proposal_queue",
        ),
        migrations.RemoveIndex(
            model_name="run",
            name="assigned_runs",
        ),
        migrations.AddField(
            model_name="proposal",
            name="workflow",
            field=models.TextField(default=""),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("assignee__isnull", False), ("in_doubt", True)),
                fields=["assignee", "since", "id"],
                name="assigned_doubts",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("assignee__isnull", False), ("awaits_approver", True)),
                fields=["assignee", "since", "id"],
                name="assigned_approvals",
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("status", "open")), fields=["at", "id", "workflow"], name="proposal_queue"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("assignee__isnull", False), ("stuck", True)),
                fields=["assignee", "since", "id"],
                name="assigned_runs",
            ),
        ),
        migrations.RunSQL(
            "UPDATE recovery_proposal SET workflow = (SELECT workflow FROM recovery_run WHERE id = run_id)",
            migrations.RunSQL.noop,
        ),
    ]
